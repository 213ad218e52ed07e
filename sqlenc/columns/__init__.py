"""Columns as sqlenc reads them: types, canonical values, keys, the target and feature names."""
