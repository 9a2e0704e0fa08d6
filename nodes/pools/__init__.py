"""Node pools: resizing, rolling, repair and autoscaling."""
