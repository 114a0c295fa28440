"""Scores recall on histories with labelled questions, beside two simpler kinds of memory."""
