from example_plugin import workbench_combiners, workbench_learners

from workbench import check_combiner, check_learner


def test_the_learner_keeps_the_contract():
    check_learner(workbench_learners()[0])


def test_the_combiner_keeps_the_contract():
    check_combiner(workbench_combiners()[0])
