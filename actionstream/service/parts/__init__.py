"""What each process of the service runs. A module here has `main(link, job)`, and is imported in its process alone."""
