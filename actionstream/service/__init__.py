"""The service that runs a whole site on one machine, and the commands that operate it."""
