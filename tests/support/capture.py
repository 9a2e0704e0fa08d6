"""Captures the IPv4 packets on a local host's bridge port."""

import socket
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import pytest

from nodes.drivers.local.hostctl import network

ETH_P_ALL = 3
IPV4 = b"\x08\x00"


@dataclass
class Packet:
    endpoints: set
    protocol: int
    port: int
    payload: bytes

    @classmethod
    def of(cls, data):
        start = (data[0] & 15) * 4
        endpoints = {socket.inet_ntoa(data[12:16]), socket.inet_ntoa(data[16:20])}
        return cls(endpoints, data[9], int.from_bytes(data[start + 2 : start + 4]), data[start + 8 :])


@contextmanager
def capturing(address):
    packets, is_over = [], threading.Event()
    try:
        raw_socket = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, socket.htons(ETH_P_ALL))
    except PermissionError:
        pytest.skip("Only root can capture packets.")

    def read():
        with suppress(TimeoutError):
            while (frame := raw_socket.recv(1 << 17)) and not is_over.is_set():
                if frame[12:14] == IPV4:
                    packets.append(Packet.of(frame[14:]))

    with raw_socket:
        raw_socket.bind((network._port(address), ETH_P_ALL))
        raw_socket.settimeout(60)
        reader = threading.Thread(target=read)
        reader.start()
        try:
            yield packets
        finally:
            is_over.set()
            reader.join()
