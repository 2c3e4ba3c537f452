"""k-means as a scikit-learn estimator."""
