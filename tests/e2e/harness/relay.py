"""A bad link: copies Ethernet frames between two devices, and loses, delays and reorders them.

network.py runs this as a program, because not every kernel has netem:

    relay.py DEVICE DEVICE LOSS DELAY_S REORDERING SEED
"""

import heapq
import itertools
import random
import select
import socket
import sys
import time

EVERY_PROTOCOL = 3
SO_RCVBUFFORCE = 33
HELD_BACK_S = 0.003  # how far a reordered frame falls behind the frames that follow it


def attach(device):
    port = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
    # The buffer is large, so that a relay which waits for a CPU adds delay and no loss.
    port.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, 64 << 20)
    port.bind((device, EVERY_PROTOCOL))
    return port


def relay(left, right, loss, delay_s, reordering, chance):
    in_transit = []
    order = itertools.count()
    while True:
        wait_s = max(0, in_transit[0][0] - time.monotonic()) if in_transit else None
        for port in select.select([left, right], [], [], wait_s)[0]:
            frame = port.recv(65536)
            if chance.random() >= loss:
                due = time.monotonic() + delay_s + HELD_BACK_S * (chance.random() < reordering)
                heapq.heappush(
                    in_transit, (due, next(order), right if port is left else left, frame))
        while in_transit and in_transit[0][0] <= time.monotonic():
            _, _, port, frame = heapq.heappop(in_transit)
            port.send(frame)


if __name__ == "__main__":
    ports = [attach(device) for device in sys.argv[1:3]]
    print("ready", flush=True)
    relay(*ports, *map(float, sys.argv[3:6]), random.Random(sys.argv[6]))
