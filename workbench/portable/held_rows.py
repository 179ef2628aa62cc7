"""Which of a model's members would carry training rows into an exported file."""

from workbench.api.records import Learner
from workbench.host.given import is_known_to_store_rows
from workbench.host.loading import load_records
from workbench.model.graph import MemberNode
from workbench.model.model import Model


def members_with_rows(model: Model) -> list[MemberNode]:
    records = [record for source in model.plugins for record in load_records(source).values()]
    declared = {record.name for record in records if isinstance(record, Learner) and record.stores_rows}
    return [
        member
        for member in model.graph.members
        if any(_stores_rows(fold.estimator, member.learner in declared) for fold in member.fitted)
    ]


def _stores_rows(estimator: object, is_declared: bool) -> bool:
    """Where that hangs on its settings, the fitted estimator knows better than its learner."""
    return getattr(estimator, "stores_rows", is_declared or is_known_to_store_rows(estimator))
