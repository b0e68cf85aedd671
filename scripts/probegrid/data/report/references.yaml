# The works that report/methods.py cites, with BibTeX's fields.
arora2024:
  author: ["Arora, Aryaman", "Jurafsky, Dan", "Potts, Christopher"]
  title: "CausalGym: Benchmarking causal interpretability methods on linguistic tasks"
  year: 2024
  booktitle: Proceedings of the 62nd Annual Meeting of the Association for Computational Linguistics
  pages: 14638--14663
belrose2023:
  author: ["Belrose, Nora", "Schneider-Joseph, David", "Ravfogel, Shauli", "Cotterell, Ryan", "Raff, Edward", "Biderman, Stella"]
  title: "LEACE: Perfect linear concept erasure in closed form"
  year: 2023
  booktitle: Advances in Neural Information Processing Systems
  volume: 36
conneau2018:
  author: ["Conneau, Alexis", "Kruszewski, German", "Lample, Guillaume", "Barrault, Loïc", "Baroni, Marco"]
  title: "What you can cram into a single $&!#* vector: Probing sentence embeddings for linguistic properties"
  year: 2018
  booktitle: Proceedings of the 56th Annual Meeting of the Association for Computational Linguistics
  pages: 2126--2136
dubey:
  author: ["Dubey", "Qin", "Meghwal"]
  title: "Layer by Layer: Examining BERT's Syntactic and Semantic Representation"
  year: n.d.
gauthier2020:
  author: ["Gauthier, Jon", "Hu, Jennifer", "Wilcox, Ethan", "Qian, Peng", "Levy, Roger"]
  title: "SyntaxGym: An Online Platform for Targeted Evaluation of Language Models"
  year: 2020
  booktitle: "Proceedings of the 58th Annual Meeting of the Association for Computational Linguistics: System Demonstrations"
  pages: 70--76
geiger2021:
  author: ["Geiger, Atticus", "Lu, Hanson", "Icard, Thomas", "Potts, Christopher"]
  title: "Causal Abstractions of Neural Networks"
  year: 2021
  booktitle: Advances in Neural Information Processing Systems
  volume: 34
geiger2024:
  author: ["Geiger, Atticus", "Wu, Zhengxuan", "Potts, Christopher", "Icard, Thomas", "Goodman, Noah D."]
  title: "Finding Alignments Between Interpretable Causal Variables and Distributed Neural Representations"
  year: 2024
  booktitle: Proceedings of the Third Conference on Causal Learning and Reasoning
  pages: 160--187
geva2023:
  author: ["Geva, Mor", "Bastings, Jasmijn", "Filippova, Katja", "Globerson, Amir"]
  title: "Dissecting Recall of Factual Associations in Auto-Regressive Language Models"
  year: 2023
  booktitle: Proceedings of the 2023 Conference on Empirical Methods in Natural Language Processing
goodkind2018:
  author: ["Goodkind, Adam", "Bicknell, Klinton"]
  title: "Predictive power of word surprisal for reading times is a linear function of language model quality"
  year: 2018
  booktitle: Proceedings of the 8th Workshop on Cognitive Modeling and Computational Linguistics
  pages: 10--18
gulordava2018:
  author: ["Gulordava, Kristina", "Bojanowski, Piotr", "Grave, Edouard", "Linzen, Tal", "Baroni, Marco"]
  title: "Colorless Green Recurrent Networks Dream Hierarchically"
  year: 2018
  booktitle: "Proceedings of the 2018 Conference of the North American Chapter of the Association for Computational Linguistics: Human Language Technologies"
  pages: 1195--1205
hanna2023:
  author: ["Hanna, Michael", "Zamparelli, Roberto", "Mareček, David"]
  title: "The Functional Relevance of Probed Information: A Case Study"
  year: 2023
  booktitle: Proceedings of the 17th Conference of the European Chapter of the Association for Computational Linguistics
  pages: 835--848
hanna2024:
  author: ["Hanna, Michael", "Pezzelle, Sandro", "Belinkov, Yonatan"]
  title: "Have Faith in Faithfulness: Going Beyond Circuit Overlap When Finding Model Mechanisms"
  year: 2024
  booktitle: First Conference on Language Modeling
hewitt2019:
  author: ["Hewitt, John", "Liang, Percy"]
  title: "Designing and Interpreting Probes with Control Tasks"
  year: 2019
  booktitle: Proceedings of the 2019 Conference on Empirical Methods in Natural Language Processing and the 9th International Joint Conference on Natural Language Processing
hu2020:
  author: ["Hu, Jennifer", "Gauthier, Jon", "Qian, Peng", "Wilcox, Ethan", "Levy, Roger"]
  title: "A Systematic Assessment of Syntactic Generalization in Neural Language Models"
  year: 2020
  booktitle: Proceedings of the 58th Annual Meeting of the Association for Computational Linguistics
  pages: 1725--1744
jawahar2019:
  author: ["Jawahar, Ganesh", "Sagot, Benoît", "Seddah, Djamé"]
  title: "What Does BERT Learn about the Structure of Language?"
  year: 2019
  booktitle: Proceedings of the 57th Annual Meeting of the Association for Computational Linguistics
  pages: 3651--3657
kauf2023:
  author: ["Kauf, Carina", "Ivanova, Anna"]
  title: "A Better Way to Do Masked Language Model Scoring"
  year: 2023
  booktitle: Proceedings of the 61st Annual Meeting of the Association for Computational Linguistics
  pages: 925--935
kingma2015:
  author: ["Kingma, Diederik P.", "Ba, Jimmy"]
  title: "Adam: A Method for Stochastic Optimization"
  year: 2015
  booktitle: International Conference on Learning Representations
lasri2022:
  author: ["Lasri, Karim", "Pimentel, Tiago", "Lenci, Alessandro", "Poibeau, Thierry", "Cotterell, Ryan"]
  title: "Probing for the Usage of Grammatical Number"
  year: 2022
  booktitle: Proceedings of the 60th Annual Meeting of the Association for Computational Linguistics
  pages: 8818--8831
linzen2016:
  author: ["Linzen, Tal", "Dupoux, Emmanuel", "Goldberg, Yoav"]
  title: "Assessing the Ability of LSTMs to Learn Syntax-Sensitive Dependencies"
  year: 2016
  journal: Transactions of the Association for Computational Linguistics
  volume: 4
  pages: 521--535
learnedmiller2019:
  author: ["Learned-Miller, Erik", "Thomas, Philip S."]
  title: "A New Confidence Interval for the Mean of a Bounded Random Variable"
  year: 2019
  journal: arXiv:1905.06208
nostalgebraist2020:
  author: ["nostalgebraist"]
  title: "Interpreting GPT: the logit lens"
  year: 2020
  url: https://www.lesswrong.com/posts/AcKRB8wDpdaN6v6ru/interpreting-gpt-the-logit-lens
mueller2025:
  author: ["Mueller, Aaron", "Geiger, Atticus", "Wiegreffe, Sarah", "others"]
  title: "MIB: A Mechanistic Interpretability Benchmark"
  year: 2025
  booktitle: International Conference on Machine Learning
oh2024:
  author: ["Oh, Byung-Doh", "Schuler, William"]
  title: "Leading Whitespaces of Language Models' Subword Vocabulary Pose a Confound for Calculating Word Probabilities"
  year: 2024
  booktitle: Proceedings of the 2024 Conference on Empirical Methods in Natural Language Processing
pimentel2024:
  author: ["Pimentel, Tiago", "Meister, Clara"]
  title: How to Compute the Probability of a Word
  year: 2024
  booktitle: Proceedings of the 2024 Conference on Empirical Methods in Natural Language Processing
ravishankar2019:
  author: ["Ravishankar, Vinit", "Øvrelid, Lilja", "Velldal, Erik"]
  title: "Probing Multilingual Sentence Representations With X-Probe"
  year: 2019
  journal: arXiv:1906.05061
salazar2020:
  author: ["Salazar, Julian", "Liang, Davis", "Nguyen, Toan Q.", "Kirchhoff, Katrin"]
  title: "Masked Language Model Scoring"
  year: 2020
  booktitle: Proceedings of the 58th Annual Meeting of the Association for Computational Linguistics
  pages: 2699--2712
silveira2014:
  author: ["Silveira, Natalia", "Dozat, Timothy", "de Marneffe, Marie-Catherine", "Bowman, Samuel", "Connor, Miriam", "Bauer, John", "Manning, Christopher D."]
  title: "A Gold Standard Dependency Corpus for English"
  year: 2014
  booktitle: Proceedings of the Ninth International Conference on Language Resources and Evaluation
syed2023:
  author: ["Syed, Aaquib", "Rager, Can", "Conmy, Arthur"]
  title: "Attribution Patching Outperforms Automated Circuit Discovery"
  year: 2023
  journal: arXiv:2310.10348
tjongkimsang2000:
  author: ["Tjong Kim Sang, Erik F.", "Buchholz, Sabine"]
  title: "Introduction to the CoNLL-2000 Shared Task: Chunking"
  year: 2000
  booktitle: Proceedings of CoNLL-2000 and LLL-2000
  pages: 127--132
turner2023:
  author: ["Turner, Alexander Matt", "Thiergart, Lisa", "Leech, Gavin", "Udell, David", "Vazquez, Juan J.", "Mini, Ulisse", "MacDiarmid, Monte"]
  title: "Steering Language Models With Activation Engineering"
  year: 2023
  journal: arXiv:2308.10248
voita2020:
  author: ["Voita, Elena", "Titov, Ivan"]
  title: "Information-Theoretic Probing with Minimum Description Length"
  year: 2020
  booktitle: Proceedings of the 2020 Conference on Empirical Methods in Natural Language Processing
  pages: 183--196
wang2023:
  author: ["Wang, Kevin", "Variengien, Alexandre", "Conmy, Arthur", "Shlegeris, Buck", "Steinhardt, Jacob"]
  title: "Interpretability in the Wild: a Circuit for Indirect Object Identification in GPT-2 Small"
  year: 2023
  booktitle: International Conference on Learning Representations
warstadt2020:
  author: ["Warstadt, Alex", "Parrish, Alicia", "Liu, Haokun", "Mohananey, Anhad", "Peng, Wei", "Wang, Sheng-Fu", "Bowman, Samuel R."]
  title: "BLiMP: The Benchmark of Linguistic Minimal Pairs for English"
  year: 2020
  journal: Transactions of the Association for Computational Linguistics
  volume: 8
  pages: 377--392
waudbysmith2024:
  author: ["Waudby-Smith, Ian", "Ramdas, Aaditya"]
  title: "Estimating means of bounded random variables by betting"
  year: 2024
  journal: "Journal of the Royal Statistical Society Series B: Statistical Methodology"
  volume: 86
  pages: 1--27
xu2020:
  author: ["Xu, Yilun", "Zhao, Shengjia", "Song, Jiaming", "Stewart, Russell", "Ermon, Stefano"]
  title: "A Theory of Usable Information Under Computational Constraints"
  year: 2020
  booktitle: International Conference on Learning Representations
