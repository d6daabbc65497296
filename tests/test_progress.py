import queue

from unlearn_trl import terminal


def test_time_left_is_right_when_results_come_in_bursts(monkeypatch, capsys):
    clock = [0.0]
    monkeypatch.setattr(terminal._Screen, "written", 0.0)
    monkeypatch.setattr(terminal._Screen, "stage", "")
    monkeypatch.setattr(terminal.time, "monotonic", lambda: clock[0])

    def bursts():
        for _ in range(4):
            clock[0] += 60
            yield from range(32)

    assert len(list(terminal.tracked(bursts(), "Searching", 128))) == 128
    lines = capsys.readouterr().err.splitlines()
    assert lines[:3] == [
        "Searching: 1/128",
        "Searching: 33/128, about 2:00 left of this step",
        "Searching: 65/128, about 1:00 left of this step",
    ]
    assert lines[-1] == "Searching: 128/128 in 4:00"


def test_a_step_that_reports_nothing_is_not_silent(monkeypatch):
    lines = queue.Queue()
    monkeypatch.setattr(terminal, "LONGEST_SILENCE", 0.01)
    monkeypatch.setattr(terminal._Screen, "progress", None)
    monkeypatch.setattr(terminal.errors, "print", lines.put)
    with terminal.never_silent():
        assert lines.get(timeout=30).startswith("Stage 1/3, writing records, 0:")
        for _ in terminal.tracked(range(1), "Searching", 1):
            assert any(lines.get(timeout=30).startswith("Searching: 0/1, ") for _ in range(1000))
