"""What is wrong, and what to do about it: the one model behind `warren status`, the metrics and the alerts.

history.py   folds a queue's readings into rates, a trend, and since when it has failed or stood still
causes.py    names why one queue's messages do not move
problems.py  tells which resources need somebody, and which problems only follow from another
model.py     puts those together: `diagnose(facts, ...)` returns the value of `report.py`
    paging.py    tells the alerts which symptoms have a cause that pages
"""
