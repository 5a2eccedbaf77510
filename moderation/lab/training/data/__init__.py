"""The texts, labels and tables that training reads."""
