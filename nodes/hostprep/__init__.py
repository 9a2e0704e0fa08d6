"""What is done to a host before the engine gets it, and after."""
