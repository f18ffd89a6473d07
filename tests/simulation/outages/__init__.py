"""Seeds in which many runs meet destinations that are down, flap, or always fail some steps."""
