"""From a model's proposals to results. An export carries this package whole, so it imports no other of ours."""
