"""The reference for edges: every receiver's input is summed up afresh, on the model's own modules.

Nothing is shared, skipped or taken from probegrid.
"""

import torch

from block_loop import BlockLoop

_BERT = ("attention.output.LayerNorm", "output.LayerNorm")
STREAM_NORMS = {"distilbert": ("sa_layer_norm", "output_layer_norm")}
STREAM_NORMS |= dict.fromkeys(("bert", "roberta", "xlm-roberta", "electra"), _BERT)
STREAM_NORMS["albert"] = tuple(
    f"albert_layers.0.{name}" for name in ("attention.LayerNorm", "full_layer_layer_norm")
)
INPUTS = ("query", "key", "value")


class EdgeLoop(BlockLoop):
    @torch.no_grad()
    def through(self, ids, reads=lambda sender, receiver, output: output, start=None):
        """The logits [token, vocabulary], and each sender's output [token, width].

        `reads` gives what a receiver has of a sender, and `start` stands in for the embeddings.
        """
        config = self.model.config
        sent = {"input": self.values(ids)[0, "residual"][:, 0] if start is None else start}
        norms = STREAM_NORMS.get(config.model_type)
        parallel = getattr(config, "use_parallel_residual", False)
        depth = config.num_hidden_layers

        def module(block, name):
            return self.blocks[block % len(self.blocks)].get_submodule(name)

        def stream(receiver, blocks, heads_too=False):
            x = reads("input", receiver, sent["input"])
            for b in range(blocks + heads_too):
                names = [f"L{b}H{h}" for h in range(self.heads)]
                added = biases[b] + sum(reads(name, receiver, sent[name]) for name in names)
                x = x + (
                    added if self.names[0] == self.names[1] else module(b, self.names[1])(added)
                )
                if b == blocks:
                    return x  # The block itself applies any norm that comes next.
                x = module(b, norms[0])(x) if norms else x
                x = x + reads(f"MLP{b}", receiver, sent[f"MLP{b}"])
                x = module(b, norms[1])(x) if norms else x
            return x

        def run(given, count=1):
            seen = {}

            def visit(layer, component, x):
                if (layer, component) in given:
                    x[:] = given[layer, component]
                seen[layer, component] = x.clone()

            return self.forward([ids] * count, visit), seen

        biases = []
        for b in range(depth):
            receivers = [(name, h) for name in INPUTS for h in range(self.heads)]
            inputs = torch.stack([stream(f"L{b}H{h}.{name}", b) for name, h in receivers])
            seen = run({(b, "residual"): inputs[:, :, None]}, len(inputs))[1]
            own = [seen[b + 1, name][row, :, h] for row, (name, h) in enumerate(receivers)]
            own = torch.stack(own, 1).unflatten(1, (3, -1)).unbind(1)
            if config.model_type == "olmo2":
                own = self._normed_together(self.blocks[b].self_attn, inputs, *own)
            heads = run({(b + 1, name): x for name, x in zip(INPUTS, own, strict=True)})[1]
            heads, projection = heads[b + 1, "head"][0], module(b, self.names[0])
            biases.append(projection(0 * heads.flatten(1)))
            for h, alone in enumerate(torch.eye(self.heads)):
                sent[f"L{b}H{h}"] = projection((heads * alone[:, None]).flatten(1)) - biases[b]
            x = stream(f"MLP{b}", b, not parallel)[:, None]
            seen = run({(b, "residual"): x, (b + 1, "attention"): 0})[1]
            sent[f"MLP{b}"] = seen[b + 1, "mlp"][0, :, 0]
        return run({(depth, "residual"): stream("output", depth)[:, None]})[0][0], sent

    def _normed_together(self, attention, inputs, q, k, v):
        """OLMo 2's norm spans all heads, which have each read their own input."""
        found, groups = [], attention.num_key_value_groups
        for x, project, rows, group in (
            (q, attention.q_proj, inputs[: self.heads], 1),
            (k, attention.k_proj, inputs[self.heads : 2 * self.heads], groups),
        ):
            squares = project(rows).unflatten(-1, (-1, x.shape[-1])).square().mean(-1)
            parts = torch.stack([squares[h, :, h // group] for h in range(self.heads)], 1)
            joint = torch.stack(
                [parts[:, h % group :: group].mean(1) for h in range(self.heads)], 1
            )
            eps = attention.q_norm.variance_epsilon
            found.append(x * ((squares.mean(-1).T + eps) / (joint + eps)).sqrt()[..., None])
        return *found, v
