"""Test suites as their authors publish them: one reader a format, one record for all."""
