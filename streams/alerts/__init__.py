"""Rules turn events and zone status into alerts, which are parked on disk until their channels take them."""
