"""The sentences that people read. They describe what policy decided, and decide nothing."""
