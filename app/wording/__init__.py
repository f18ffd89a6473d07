"""Sentences for people. They describe what policy decided, and decide nothing."""
