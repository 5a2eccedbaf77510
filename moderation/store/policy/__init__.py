"""The policies that have been in force, and the stored findings that a backtest reads."""
