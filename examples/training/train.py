"""Trains a tiny causal model on template sentences, and keeps eight checkpoints in ./run.

Then `config.yaml`, beside this file, follows it over those steps. See docs/training.md.
"""

import argparse
from pathlib import Path
from typing import Any

import tokenizers
import transformers

from probegrid.stimuli.generator import generate
from probegrid.stimuli.joining import join_cells
from probegrid.stimuli.templates import load_template

START = "<s>"


def sentences(pairs: int) -> list[str]:
    """Sentences such as "The boy near the cars often feeds the cat nowadays.", one a pair."""
    # The study draws its own with the seed 0.
    table = generate(load_template("agreement_pp"), {"train": pairs}, seed=1)
    return [join_cells(pair.first.cells, "natural")[0] for pair in table.pairs]


def word_tokenizer(texts: list[str]) -> Any:
    """A tokenizer with one token for each word of the texts, which puts a start token first."""
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel(unk_token="<unk>"))
    words.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    special = ["<unk>", START]
    words.train_from_iterator(texts, tokenizers.trainers.WordLevelTrainer(special_tokens=special))
    words.post_processor = tokenizers.processors.TemplateProcessing(
        single=f"{START} $A", special_tokens=[(START, 1)]
    )
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=words, unk_token="<unk>", bos_token=START
    )


def train(folder: str, steps: int) -> None:
    """Trains on from the folder's last checkpoint. The tokenizer is saved once, above them all."""
    texts = sentences(8000)
    tokenizer = word_tokenizer(texts)
    tokenizer.save_pretrained(folder)
    transformers.set_seed(0)
    config = transformers.LlamaConfig(
        vocab_size=len(tokenizer),
        hidden_size=64,
        intermediate_size=128,
        num_hidden_layers=2,
        num_attention_heads=4,
    )
    settings = transformers.TrainingArguments(
        folder,
        max_steps=steps,
        per_device_train_batch_size=32,
        learning_rate=1e-3,
        lr_scheduler_type="constant",
        save_steps=125,
        dataloader_pin_memory=False,
    )
    transformers.Trainer(
        transformers.LlamaForCausalLM(config),
        settings,
        train_dataset=[{"input_ids": ids, "labels": ids} for ids in tokenizer(texts)["input_ids"]],
    ).train(resume_from_checkpoint=any(Path(folder).glob("checkpoint-*")))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", default="run")
    parser.add_argument("--steps", type=int, default=1000)
    train(**vars(parser.parse_args()))
