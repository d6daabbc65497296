"""From wrong answers to the beliefs behind them. `finding.find_beliefs` is the way in."""
