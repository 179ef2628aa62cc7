"""The `tabicl` extra, on the real library. Its weights here are a tiny network that the tests train themselves."""

import shutil

import numpy as np
import pytest

import workbench
from samples import table
from workbench import SearchError, UserError
from workbench.store.pool import Pool

pytest.importorskip("tabicl", reason="the tabicl extra is not installed")
pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("tabicl")]

SIZES = {"embed_dim": 16, "col_num_blocks": 1, "col_nhead": 2, "col_num_inds": 8, "row_num_blocks": 1, "row_nhead": 2}
SIZES |= {"row_num_cls": 2, "icl_num_blocks": 1, "icl_nhead": 2, "num_quantiles": 9}


def pretrain(file, classes, steps=250):
    """On tables in which one column or another decides the target."""
    import torch
    from tabicl._model.tabicl import TabICL

    torch.manual_seed(0)
    torch.set_num_threads(1)
    network = TabICL(**(config := SIZES | {"max_classes": classes}))
    optimiser = torch.optim.Adam(network.parameters(), 5e-3)
    for _ in range(steps):
        X = torch.randn(8, 48, 3)
        y = X[:, :, torch.randint(3, ())] * torch.randn(8, 1).sign()
        y = (y > 0).float() if classes else y
        outputs, truth = network(X, y[:, :32]), y[:, 32:]
        if classes:
            loss = torch.nn.functional.cross_entropy(outputs.flatten(0, 1), truth.flatten().long())
        else:
            loss = (outputs - truth[..., None]).square().mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    torch.save({"config": config, "state_dict": network.state_dict()}, file)


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    from workbench_plugins.learners.tabicl import CLASSIFIER, REGRESSOR

    folder = tmp_path_factory.mktemp("weights")
    pretrain(folder / CLASSIFIER, 2)
    pretrain(folder / REGRESSOR, 0)
    return folder


def search(kind):
    """With workers of its own, which see the environment as it is now."""
    return workbench.search(table(kind), learners="tabicl", trials=1, folds=3, tracking=False)


@pytest.mark.parametrize("kind", ["binary", "regression"])
def test_its_folds_learn_from_their_context_and_share_the_weights(weights, monkeypatch, tmp_path, kind):
    from workbench_plugins.learners import tabicl

    monkeypatch.setenv(tabicl.FOLDER, str(weights))
    monkeypatch.setattr(tabicl, "_networks", {})
    run, new = search(kind), table(kind, seed=1)
    predictions = run.predict(new)
    if kind == "binary":
        assert (predictions == new["outcome"]).mean() > 0.75
    else:
        assert np.corrcoef(predictions, new["outcome"])[0, 1] > 0.7
        blank = new[new["noise"].isna()].index[0]
        np.testing.assert_allclose(run.predict(new.loc[[blank]]), predictions[blank], rtol=1e-4)
    assert len(tabicl._networks) == 1
    assert all(len(one) < 10_000 and b"torch" not in one for one in Pool(run.folder).fold_models("tabicl-1"))

    other = shutil.copytree(weights, tmp_path / "other")
    for file in other.iterdir():
        file.write_bytes(file.read_bytes() + b"changed")
    monkeypatch.setenv(tabicl.FOLDER, str(other))
    with pytest.raises(UserError, match="not the file that this model was validated with"):
        workbench.load(run.folder).predict(new)


def test_without_weights_it_says_how_to_get_them_and_fetches_nothing(monkeypatch, tmp_path):
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "cache"))
    with pytest.raises(SearchError, match="hf download jingang/TabICL"):
        search("binary")
    assert not (tmp_path / "cache").exists()
