"""A one-block BERT whose weights are set by hand, and its stimuli.

READ carries the label, and the mask attends to it alone. IDLE carries the label, and nothing
attends to it. BLANK is a word that is drawn without regard to the label.
"""

import csv
import random

import torch
import transformers

from tiny_models import WIDTH, save_tiny_model

BLANKS = [first + second for first in "bdfgklmnpr" for second in ("ab", "ed", "ig", "ol", "um")]
WORDS = ["cat", "cats", "this", "these", "is", "are", *BLANKS]
NUMBER, IS_READ, IS_MASK, IS_START, ANSWER, *IDENTITY = range(WIDTH // 2)


def feature(index):
    """A direction with mean zero, which layer normalisation only rescales."""
    return torch.eye(WIDTH)[2 * index] - torch.eye(WIDTH)[2 * index + 1]


@torch.no_grad()
def save_hand_built_model(folder, gain=1):
    """With a high `gain`, the mask follows the majority of several words like READ."""
    save_tiny_model(folder, "bert", blocks=1, words=WORDS)
    ids = transformers.AutoTokenizer.from_pretrained(folder).get_vocab()
    config = transformers.AutoConfig.from_pretrained(
        folder, tie_word_embeddings=False, num_attention_heads=1
    )
    model = transformers.BertForMaskedLM(config)
    for name, parameter in model.named_parameters():
        parameter.fill_(name.endswith("LayerNorm.weight"))

    words = model.bert.embeddings.word_embeddings.weight
    noise = torch.randn(len(words), len(IDENTITY), generator=torch.Generator().manual_seed(0))
    words += noise @ torch.stack([feature(index) for index in IDENTITY])
    words[ids["[MASK]"]], words[ids["[CLS]"]] = feature(IS_MASK), feature(IS_START)
    for sign, read, idle, answer in ((1, "cat", "this", "is"), (-1, "cats", "these", "are")):
        words[ids[read]] = sign * feature(NUMBER) + feature(IS_READ)
        words[ids[idle]] = sign * feature(NUMBER)
        model.cls.predictions.decoder.weight[ids[answer]] = 2 * sign * feature(ANSWER)

    attention = model.bert.encoder.layer[0].attention
    # Every token attends to the start, which holds nothing, but the mask prefers READ.
    attention.self.query.bias[0], attention.self.key.weight[0] = 20, feature(IS_START)
    attention.self.query.weight[1] = 20 * feature(IS_MASK)
    attention.self.key.weight[1] = feature(IS_READ)
    attention.self.value.weight[0] = feature(NUMBER)
    attention.output.dense.weight[:, 0] = gain * feature(ANSWER)
    # A masked model must be seen to look ahead, so the start token's own prediction does.
    attention.self.query.weight[0] = -2.5 * feature(IS_START)
    attention.self.value.weight[1] = attention.output.dense.weight[:, 1] = feature(IDENTITY[0])
    model.cls.predictions.decoder.weight[ids[BLANKS[0]]] = feature(IDENTITY[0])
    model.cls.predictions.transform.dense.weight += torch.eye(WIDTH)
    model.save_pretrained(folder)
    return folder


def write_pairs(path, sizes, labels=("singular", "plural"), end="."):
    """Pairs differ in their `_filler`, so that no sentence is there twice."""
    rng, rows = random.Random(0), []
    splits = [split for split, size in sizes.items() for _ in range(size)]
    fillers = rng.sample([f"{a} {b}" for a in BLANKS for b in BLANKS], len(splits))
    for pair, (split, filler) in enumerate(zip(splits, fillers, strict=True)):
        blank = rng.choice(BLANKS)
        twins = [(labels[0], "this", "cat", "is"), (labels[1], "these", "cats", "are")]
        for label, idle, read, verb in twins[:: 1 - 2 * (pair % 2)]:
            rows.append([pair, label, split, idle, blank, read, verb, filler, end])
    header = ["pair", "label", "split", "IDLE", "BLANK", "READ", "VERB", "_filler", "_end"]
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter="\t").writerows([header, *rows])
