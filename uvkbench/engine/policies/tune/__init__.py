"""Find the best configuration of each problem on each device, in less time than measuring them all."""
