"""What a run is: its spec, its folder, its results, and where its text came from."""
