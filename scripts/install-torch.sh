#!/bin/sh
# Installs PyTorch with the pip that is given, as a CPU build wherever one can be had.
set -e
pip=$1
"$pip" show --quiet torch 2>/dev/null && exit 0
if [ "$(uname)" = Linux ]; then
  cpu="--quiet --no-deps --retries 0 torch"
  "$pip" install $cpu --index-url https://download.pytorch.org/whl/cpu 2>/dev/null && exit 0
  # A folder of wheels that pip is set up to look in may have one.
  for version in $("$pip" index versions torch 2>/dev/null | grep -o '[0-9.]*+cpu' | head -n 1); do
    "$pip" install --quiet "torch==$version" && exit 0
  done
  echo "No CPU build of PyTorch can be reached. pip's default is a CUDA build of several GB." >&2
  echo "It will be installed in 15 seconds. Press Ctrl-C to stop." >&2
  sleep 15
fi
"$pip" install --quiet torch
