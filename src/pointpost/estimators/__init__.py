"""The MLE, the MAP and NUTS: a density in, labelled numbers out."""
