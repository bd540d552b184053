#!/bin/sh
# Stands in for Avnet's script: the access point goes down, and wlan0 joins a network.
root=$(cd "$(dirname "$0")/../.." && pwd)
"$root/usr/sbin/ifconfig" p2p0 down
cp -f "$root/home/root/wpa_supplicant.conf" "$root/etc/"
"$root/usr/sbin/wpa_supplicant" -Dnl80211 -iwlan0 -c/etc/wpa_supplicant.conf -B
"$root/usr/sbin/udhcpc" -i wlan0
