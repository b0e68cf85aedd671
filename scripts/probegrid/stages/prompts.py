"""The memory that long prompts take, which planning needs before any job has tokenised them.

A batch is sized by its tokens, and a sentence cannot be halved. Two things outgrow that: a block's
attention patterns, which are heads × tokens², and what a backward pass keeps of every block.
"""

from collections import Counter
from heapq import nlargest
from pathlib import Path

import tokenizers

from probegrid.errors import UserError
from probegrid.jobs.fingerprints import fingerprint
from probegrid.jobs.hashes import remembered
from probegrid.jobs.stage import once
from probegrid.models.hub import download_tokenizer
from probegrid.models.memory import Prompts
from probegrid.sites import SCORE
from probegrid.stages.runs import Run
from probegrid.stages.stimuli import missing_downloads, preview
from probegrid.stimuli.joining import join_cells
from probegrid.stimuli.records import PairTable
from probegrid.tokens.tokenizer import MAX_TOKENS

# These count copies of one block's patterns of one sentence, and are a little above what was
# measured. A copy and its untouched sentence hold so many while they attend.
_WHILE_ATTENDING = 7
# A patch adds the item's and the twin's, with their rearrangements. Attribution has those for all
# its layers at once, and the nudges and their gradients besides.
_PATCHED, _ATTRIBUTED = 8, 10
# A block with no fused kernel keeps so many for a backward pass.
_KEPT = 2
# A batch's patterns may take so much, and it has at most so many tokens in all its copies.
_BATCH_BYTES, _BATCH_TOKENS = 2**25, 5 * 1536
# The states that attribution holds of a token, at each point.
_STATES_A_POINT = 8
# One step of training takes so many pairs through the model, for each of a layer's cells.
_TRAINED_AT_ONCE = 4
# A batch of a search keeps the workings of so many tokens in so many blocks.
_USUAL_TOKENS, _KEPT_BLOCKS = 1536, 6
_LONG_WORDS = 100
# Tokenising every sentence would slow planning, so only the longest texts are counted.
_COUNTED = 64
# Special tokens and an answer's; and what a chat template adds, with a default system prompt.
_ADDED_TOKENS, _CHAT_TOKENS = 4, 64
# Shorter texts take so little that a guess will do, and planning needs no tokenizer.
_SHORT_BYTES, _BYTES_A_TOKEN = 256, 3


@once
def prompts_of(run: Run) -> Prompts:
    """The most that the prompts add to any of the run's jobs."""
    card, scopes = run.card, {method: run.scope(method) for method in run.interventions}
    methods = {name: run.methods.intervention(name) for name in scopes}
    attributed = [scope for name, scope in scopes.items() if methods[name].attributes]
    trainers = {name for name, method in run.methods.interventions.items() if method.trains}
    trained = [s for name, s in scopes.items() if trainers & {name, *run.design(name).uses}]
    patched = any("pattern" in scope.components for scope in scopes.values())
    # Gemma 2's soft cap rules out the fused kernel.
    unfused = bool(scopes) and (card.model_type == "gemma2" or card.has_custom_attention)
    has_patterns = patched or unfused or any(method.edits == SCORE for method in methods.values())
    steps = max((m.gradients(run.design(n)) for n, m in methods.items() if m.gradients), default=0)
    led = bool(scopes) and card.checkpoint.causal and run.survey.words > _LONG_WORDS
    if not (has_patterns or attributed or trained or steps or led) or missing_downloads(
        run.origin.job
    ):
        return Prompts()

    tokens = longest_prompt(run)
    pattern = 4 * card.heads * tokens**2 * has_patterns
    batch_size = run.config.batch_size
    if not batch_size and pattern * _BATCH_TOKENS > _BATCH_BYTES * tokens:
        batch_size = max(1, _BATCH_BYTES // pattern)
    sentences = batch_size or _BATCH_TOKENS / tokens
    needs = [sentences * pattern * (_WHILE_ATTENDING + _PATCHED * patched)]

    # What a backward pass keeps of one sentence, in each block above the lowest patch.
    workings = 4 * tokens * (12 * card.width + 3 * card.sizes.mlp_width) + _KEPT * pattern * unfused
    kept = workings * (card.blocks - max(0, run.layers[0] - run.study.window))
    for scope in attributed:
        points = {(site.layer, site.component) for site in scope.sites()}
        layers = sum(component == "pattern" for _, component in points)
        held = 4 * tokens * card.width * _STATES_A_POINT * (len(points) - layers)
        held += pattern * (_WHILE_ATTENDING + _ATTRIBUTED * layers)
        # Its batches count a sentence as half a copy for each block.
        needs.append(max(1, (batch_size or 1) // max(1, card.blocks // 2)) * (kept + held))
    if steps:  # Beside the workings, a token has every head's output.
        each = workings + 4 * tokens * card.width * card.heads / steps
        needs.append(max(_KEPT_BLOCKS * _USUAL_TOKENS / tokens, steps * card.blocks) * each)
    for scope in trained:
        cells = max(Counter(cell.layer for cell in scope.cells()).values())
        needs.append(needs[0] + _TRAINED_AT_ONCE * cells * kept)
    # The keys and values of a sentence's lead and of its twin's, in every block.
    leads = led * 2 * 2 * 4 * tokens * card.blocks * card.width
    return Prompts(tokens, int(max(needs) + leads) >> 20, batch_size)


def longest_prompt(run: Run) -> int:
    """A little more than the tokens of the longest sentence of a study of pairs."""
    checkpoint, chat = run.card.checkpoint, run.study.chat
    examples = [text for example in chat.examples for _, text in example] if chat else []
    system = " ".join([chat.system or "", chat.reply, *examples]) if chat else ""

    def count() -> int:
        table = preview(run.origin.job)
        assert isinstance(table, PairTable)
        cells = (twin.cells for pair in table.pairs for twin in pair.twins)
        longest = nlargest(_COUNTED, cells, key=lambda row: len(" ".join(row).encode()))
        texts = [system + join_cells(row)[0] for row in longest]
        if (size := max(len(text.encode()) for text in texts)) > _SHORT_BYTES:
            download_tokenizer(checkpoint)
            if (path := checkpoint.tokenizer_folder() / "tokenizer.json").exists():
                return max(len(encoded.ids) for encoded in map(_tokenizer(path).encode, texts))
        return size // _BYTES_A_TOKEN

    key = [
        run.origin.job.key,
        checkpoint,
        system,
        fingerprint("probegrid.stimuli.joining:join_cells"),
    ]
    return min(
        remembered(key, count) + _ADDED_TOKENS + (_CHAT_TOKENS + 8 * len(examples)) * bool(chat),
        MAX_TOKENS,
    )


def _tokenizer(path: Path) -> tokenizers.Tokenizer:
    try:
        tokenizer = tokenizers.Tokenizer.from_file(str(path))
    except Exception as error:  # The library raises no narrower kind.
        raise UserError(f"{path} is no tokenizer ({error}). Save the model again.") from None
    tokenizer.no_truncation()
    tokenizer.no_padding()
    return tokenizer
