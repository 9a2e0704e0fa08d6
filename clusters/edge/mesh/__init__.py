"""Works out which endpoints connect, and keeps each edge cluster up to date."""
