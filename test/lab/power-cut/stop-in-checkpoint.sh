#!/bin/bash
# stop-in-checkpoint.sh PID    waits for a line on stdin, and then stops that daemon while it holds SQLite's checkpoint lock
# The lock is byte 121 of the database's -shm file. The kernel merges it with the locks on the bytes beside it.
inode=$(stat -c %i /mnt/disk/state/messages.db-shm)
lock="WRITE $1 [0-9a-f:]+:$inode 12[01] 12[1-7]"
read -r
while true; do
  if [[ $(</proc/locks) =~ $lock ]]; then
    kill -STOP "$1"
    if [[ $(</proc/locks) =~ $lock ]]; then break; fi
    kill -CONT "$1"
  fi
  # Nothing more arrives on stdin, so this pauses without the cost of starting a program.
  read -r -t 0.01
done
echo stopped
