"""The parts of sweep.py: what is drawn, the table of operations, the peers' worker, and the report."""
