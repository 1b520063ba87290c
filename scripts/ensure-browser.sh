#!/bin/sh
# Gets the browser tests a browser: the one on PATH, else Debian's, else Playwright's.
#
#   ensure-browser.sh PLAYWRIGHTS_NAME DEBIANS_NAME [OTHER_NAME...]
set -e
browser=$1 package=$2
shift
for name in "$@"; do
  command -v "$name" >/dev/null && exit 0
done
if [ "$(id -u)" = 0 ] && [ -f /etc/debian_version ] && ! grep -qi ubuntu /etc/os-release; then
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "$package"
else
  playwright install "$browser"
fi
