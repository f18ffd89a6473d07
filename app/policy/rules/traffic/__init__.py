"""Rules for when and how calls go out: circuit breakers, fair lanes and connections."""
