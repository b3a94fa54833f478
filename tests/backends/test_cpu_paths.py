"""CPU optimisations, which must not change the results."""

import torch
from forked import run_forked
from hypothesis import given
from hypothesis import strategies as st
from methods import tiny_model

from hf_absa.layers.lengths import group_by_length
from hf_absa.layers.padding import make_length_mask
from hf_absa.loading import load_pipeline


@given(st.lists(st.integers(1, 200), max_size=300))
def test_group_by_length_partitions_rows_with_bounded_padding(lengths):
    groups = list(group_by_length(lengths, 1000))
    assert sorted(index for group in groups for index in group) == list(range(len(lengths)))
    for sizes in ([lengths[index] for index in group] for group in groups):
        assert sizes[0] == max(sizes) and (len(sizes) - 1) * sizes[0] < 1000
        assert len(sizes) * sizes[0] - sum(sizes) < 100


def test_encode_does_not_pad_short_rows_to_longest(tiny_encoder):
    model = tiny_model("span_pair", tiny_encoder)[0].eval()
    mask = make_length_mask([5] * 10 + [60] + [4] * 10)
    ids = torch.randint(5, 20, mask.shape)
    expected = model.encoder(input_ids=ids, attention_mask=mask.long()).last_hidden_state
    sizes = []
    model.encoder.register_forward_hook(lambda _, inputs, output: sizes.append(output[0].shape[:2].numel()))
    torch.testing.assert_close(model.encode(ids, mask.long())[mask], expected[mask])
    assert sum(sizes) < mask.numel() / 4


def test_cached_graph_loads_without_importing_onnx_or_disabling_gc(trained_folder):
    directory = str(trained_folder("span_pair"))
    load_pipeline("aste", directory, "onnx")
    code = f"""import gc, sys
from hf_absa.loading import load_pipeline
load_pipeline("aste", {directory!r}, "onnx")
print("onnx" in sys.modules, gc.isenabled())"""
    assert run_forked(code).stdout.split() == ["False", "True"]
