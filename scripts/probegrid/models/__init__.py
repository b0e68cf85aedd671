"""Models as files: what a name stands for, its download, and loading it with transformers."""
