# Run on every machine, adding --machine_rank N and --main_process_ip ADDRESS. All must see the same run folder.
compute_environment: LOCAL_MACHINE
distributed_type: MULTI_GPU
num_machines: 2
num_processes: 4 # GPUs on all machines together
main_process_port: 29500
rdzv_backend: static
same_network: true
mixed_precision: "no" # lmlab chooses the precision itself
use_cpu: false
