"""The MLE, the MAP and the posterior of a PyMC model, side by side."""

# Names load on first use, so that importing pointpost does not import PyMC.
import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
