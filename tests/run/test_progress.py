from unlearn_trl import terminal


def test_time_left_is_right_when_results_come_in_bursts(monkeypatch, capsys):
    clock = [0.0]
    monkeypatch.setattr(terminal.time, "monotonic", lambda: clock[0])

    def bursts():
        for _ in range(4):
            clock[0] += 60
            yield from range(32)

    assert len(list(terminal.tracked(bursts(), "Searching", 128))) == 128
    lines = capsys.readouterr().err.splitlines()
    assert lines[:3] == ["Searching: 1/128", "Searching: 33/128, about 2:00 left", "Searching: 65/128, about 1:00 left"]
    assert lines[-1] == "Searching: 128/128 in 4:00"
