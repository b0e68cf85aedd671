# For `snakemake --sdm conda`. Snakemake itself runs outside it.
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pip
  - pip:
      - concept-erasure==0.2.4
      - filelock==4.7.0
      - h5py==3.16.0
      - huggingface-hub==2.8.0
      - jinja2==3.1.6
      - jsonschema==4.26.0
      - lemminflect==0.2.3
      - matplotlib==3.11.2
      - numpy==2.4.6
      - openpyxl==3.1.5
      - pandas==3.1.2
      - pillow==13.0.0
      - pydantic==2.14.4
      - psutil==7.2.2
      - pyyaml==6.0.5
      - safer==6.1.0
      - safetensors==0.8.0
      - scikit-learn==1.9.1
      - scipy==1.17.1
      - tokenizers==0.23.3
      - torch==2.13.0
      - transformers==5.27.1
