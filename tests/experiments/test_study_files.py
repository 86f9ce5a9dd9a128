from pathlib import Path

import pytest

from v2xlab.experiments.sweeps.definition import built_in_studies, read_definition
from v2xlab.experiments.sweeps.study import plan_study

RANDOM = 'agents = ["random"]'
MINE = 'agents = ["mine", "random"]\nslots = 400'
ENTRY = '[agent.mine]\nalgorithm = "tiny.py:Tiny"\n'
GAPS = "[sweep]\ngap_m = [5, 15]\n"
EXAMPLE = Path(__file__).parents[2] / "examples" / "my_study.toml"


def planned(path, **options):
    return plan_study(read_definition(str(path)), **options)


def policies(study):
    return {job.title: job.name for job in study.jobs()}


@pytest.mark.parametrize(
    ("head", "tables", "cause"),
    [
        ('agents = ["randm"]', "", "Did you mean 'random'"),
        ("agents = []", "", "agents"),
        ('agents = ["random", "random"]', "", "listed twice"),
        (RANDOM + "\nseed = 1", "", "Did you mean 'seeds'"),
        (RANDOM + "\nseeds = [1, 1]", "", "repeated seed"),
        (RANDOM + '\nheadline = ["aoi"]', "", "Did you mean 'aoi_ms'"),
        (RANDOM + '\nreference = "greedy"', "", "Unknown reference"),
        (RANDOM + '\nextends = "study.toml"', "", "extends itself"),
        (RANDOM, "[sweep]\ngap = [5]", "Did you mean 'gap_m'"),
        (RANDOM, "[sweep]\ngap_m = [5, -1]", "gap_m=-1"),
        (RANDOM, "[sweep]\ngap_m = []", "no value"),
        (RANDOM, "[sweep]\nseed = [1, 2]", "seeds = "),
        (RANDOM, '[sweep]\ntransport = ["shm", "zmq"]', "changes no result"),
        (RANDOM, "[sweep]\nagent.beta = [0, 1]", "agent.beta"),
        (RANDOM, "[evaluate]\ngap_m = 9\n" + GAPS, "overrides it"),
        (RANDOM, "[agent.other]\n", "not in `agents`"),
        (RANDOM, "[sweep]\n" + "".join(f"{key} = {list(range(1, 50))}\n" for key in "abc"), "above the limit"),
        (MINE, ENTRY + "rat = 1", "Did you mean 'agent.rate'"),
        (MINE, ENTRY + 'reward_fn = "paper"', "agent.reward_fn"),
        (MINE, ENTRY + "rate = 1\n[sweep]\nagent.rate = [1, 2]", "sets it too"),
        (RANDOM, GAPS + '[[figure]]\nx = "gap_m"\ny = "aoi"', "Did you mean 'aoi_ms'"),
        (RANDOM, GAPS + '[[figure]]\nx = "platoons"\ny = "aoi_ms"', "figure.x"),
        (RANDOM, GAPS + '[[figure]]\nx = "agent"\ny = "aoi_ms"\nwhere.gap_m = 6', "value of gap_m"),
        (RANDOM, '[[figure]]\nname = "../up"\nx = "agent"\ny = "aoi_ms"', "figure.name"),
    ],
)
def test_the_whole_file_is_checked_first(refused, study, tiny, tmp_path, head, tables, cause):
    assert cause in refused("sweep", study(head, tables), "--out", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_bom_crlf_and_blank_lines_change_nothing(study):
    path = study(RANDOM, GAPS)
    plain = planned(path).index
    path.write_text(path.read_text().replace("\n", "\n\n"), "utf-8-sig", newline="\r\n")
    assert planned(path).index == plain


def test_several_sweeps_are_a_union(study):
    blocks = ["gap_m = [5, 25]", "platoon_size = [4, 5]", 'gap_m = 5\nplatoons = 8\nagents = ["greedy"]']
    cells = planned(study('agents = ["random", "greedy"]', "".join(f"[[sweep]]\n{b}\n" for b in blocks))).index.cells
    points = {label: [tuple(c.point.values()) for c in cells if c.label == label] for label in ("random", "greedy")}
    assert points["random"] == [(5, 5, 7), (25, 5, 7), (25, 4, 7)]
    assert points["greedy"] == [*points["random"], (5, 5, 8)]


def test_an_agents_swept_setting_does_not_repeat_the_others(study, tiny):
    cells = planned(study(MINE, ENTRY + "[sweep]\nagent.rate = [1, 2]")).index.cells
    assert [cell.title for cell in cells] == ["mine, agent.rate=1", "random", "mine, agent.rate=2"]


def test_editing_a_learner_changes_only_its_own_runs(study, tiny, tmp_path):
    path = study(MINE, ENTRY)
    before = policies(planned(path))
    with (tmp_path / "tiny.py").open("a") as file:
        file.write("# edited\n")
    after = policies(planned(path))
    assert {title for title in before if before[title] != after[title]} == {"mine, seed 0"}


def test_a_runs_name_ignores_labels_folders_and_transports(study, tiny, tmp_path):
    before = policies(planned(study(MINE, ENTRY)))
    (tmp_path / "other").mkdir()
    (tmp_path / "tiny.py").rename(tmp_path / "other" / "tiny.py")
    moved = study('agents = ["tiny.py:Tiny", "random"]\nslots = 400', 'transport = "zmq"', "other/study.toml")
    assert list(policies(planned(moved)).values()) == list(before.values())


def test_a_remote_ns3_is_not_needed_for_planning_and_names_the_same_runs(study):
    local = planned(study(RANDOM, '[evaluate]\nradio = "ns3"'))
    remote = planned(study(RANDOM, '[evaluate]\nradio = "ns3"\nremote = "127.0.0.1:5600"'))
    assert policies(remote) == policies(local)


def test_a_study_that_extends_another_shares_its_policies(study, tiny, tmp_path):
    base = planned(study(MINE, ENTRY + GAPS))
    (tmp_path / "child.toml").write_text(
        'extends = "study.toml"\nagents = ["mine"]\n[sweep]\ngap_m = 15\nevaluate.preset = ["standard", "literature"]'
    )
    (job,) = planned(tmp_path / "child.toml").jobs()
    assert job.name == policies(base)["mine, gap_m=15, seed 0"]
    assert [plan.trial.settings["preset"] for plan in job.trials.values()] == ["standard", "literature"]
    assert job.plan.training.settings["preset"] == "standard"


@pytest.mark.slow
def test_quick_cuts_a_large_study(study, tiny):
    head = f'agents = ["mine", "random"]\nslots = 5_000_000\nseeds = {list(range(20))}'
    quick = planned(study(head, f"{ENTRY}[sweep]\ngap_m = {list(range(1, 41))}"), quick=True)
    assert quick.index.quick
    assert len(quick.jobs()) == 40
    assert {job.plan.training.slots for job in quick.jobs() if job.plan.training} == {12_800}


@pytest.mark.parametrize("name", [*built_in_studies(), EXAMPLE])
@pytest.mark.slow
def test_shipped_studies_are_valid_and_have_a_baseline(name):
    assert not all(cell.learner for cell in planned(name).index.cells)
