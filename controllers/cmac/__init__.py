"""Sarsa(λ) on a CMAC, with credit assignment (CACRL) or without (CRL), after Shin et al."""
