"""Sources of pictures. Each is an iterable of `Picture`, in time order."""
