# accelerate launch --config_file configs/accelerate/one-machine.yaml -m lmlab.scripts pretrain --config gpu
compute_environment: LOCAL_MACHINE
distributed_type: MULTI_GPU
num_machines: 1
num_processes: 2 # one for each GPU; --num_processes overrides it
mixed_precision: "no" # lmlab chooses the precision itself
use_cpu: false
