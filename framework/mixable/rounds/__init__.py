"""Messages in, decisions out: a pure state machine on event time."""
