"""From a PyMC model to a compiled density: the only code that knows PyTensor graphs."""
