from .workloads import wiring as workloads

workloads.add_tabs()
