#!/bin/sh
# Gets the browser tests Chromium and Firefox: those on PATH, else Debian's, else Playwright's.
set -e
ensure() {
  browser=$1 package=$2
  shift 2
  for name in "$@"; do
    command -v "$name" >/dev/null && return 0
  done
  if [ "$(id -u)" = 0 ] && [ -f /etc/debian_version ] && ! grep -qi ubuntu /etc/os-release; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "$package"
  else
    playwright install "$browser"
  fi
}
ensure chromium chromium chromium chromium-browser google-chrome
ensure firefox firefox-esr firefox-esr
