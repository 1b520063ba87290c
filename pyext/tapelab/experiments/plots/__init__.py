"""The results of the experiments, as the plots that the Training tab draws."""
