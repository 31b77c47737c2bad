"""Pure computation: features, methods, the event-time join and the engine."""
