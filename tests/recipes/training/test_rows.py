import numpy as np

from lmlab.recipes.corpus.tokens import Stream
from lmlab.recipes.training.rows import IGNORED, PackedRows, batch, padded_documents

END = 0
DOCUMENTS = np.split(np.arange(1, 101), [3, 4, 30, 41, 77])
STREAM = Stream.of(DOCUMENTS, END)


def test_each_epoch_trains_on_every_token_and_end_marker_in_a_new_order():
    rows, orders = PackedRows(STREAM, 8, seed=0), set()
    for epoch in range(4):
        inputs, targets = batch(rows, epoch * rows.per_epoch, rows.per_epoch)
        assert set(targets.flat) == set(range(101))
        assert targets.size < STREAM.targets + 8
        assert (inputs[:, 1:] == targets[:, :-1]).all()
        inside = (inputs != END) & (targets != END)
        assert (targets[inside] == inputs[inside] + 1).all()  # 1 2 3 predicts 2 3 4
        assert set(inputs[targets == END]) == {document[-1] for document in DOCUMENTS}
        orders.add(targets.tobytes())
    assert len(orders) == 4


def test_a_batch_runs_on_into_the_next_epoch():
    rows = PackedRows(STREAM, 8, seed=0)
    assert (batch(rows, 12, 5)[0] == batch(PackedRows(STREAM, 8, seed=0), 0, 28)[0][12:17]).all()


def test_padding_cuts_long_documents_and_masks_only_the_padding():
    rows = padded_documents(Stream.of([np.array([1, 2]), np.arange(3, 9)], END), 4, seed=0)
    assert sorted(batch(rows, 0, 2)[1].tolist()) == [[1, 2, END, IGNORED], [3, 4, 5, 6]]
    assert rows.targets_per_epoch == 7
