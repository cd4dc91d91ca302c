"""Control laws, the estimator in front of them, their learners and their files."""
