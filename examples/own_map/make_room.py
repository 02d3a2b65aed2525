"""Writes room.wad: one square room with a player, health bonuses and barrels. A map editor would do the same."""

import struct
from pathlib import Path

CORNERS = [(-400, -400), (-400, 400), (400, 400), (400, -400)]
PLAYER, BONUS, BARREL = 1, 2014, 2035
THINGS = [(PLAYER, 0, 0)]
THINGS += [(BONUS, x, y) for x in (-300, -100, 100, 300) for y in (-300, -100, 100, 300)]
THINGS += [(BARREL, x, y) for x in (-200, 200) for y in (-200, 200)]

lines = ['namespace = "zdoom";']
lines += [f"vertex {{ x = {x}.0; y = {y}.0; }}" for x, y in CORNERS]
lines += [f"linedef {{ v1 = {i}; v2 = {(i + 1) % 4}; sidefront = {i}; blocking = true; }}" for i in range(4)]
lines += ['sidedef { sector = 0; texturemiddle = "STONE2"; }'] * 4
lines += ['sector { heightceiling = 128; texturefloor = "FLOOR0_1"; textureceiling = "CEIL3_1"; lightlevel = 192; }']
skills = " ".join(f"skill{skill} = true;" for skill in range(1, 6))
lines += [f"thing {{ type = {kind}; x = {x}.0; y = {y}.0; single = true; {skills} }}" for kind, x, y in THINGS]
text = "\n".join(lines).encode()

lumps = [(12, 0, b"MAP01"), (12, len(text), b"TEXTMAP"), (12, 0, b"ENDMAP")]
directory = b"".join(struct.pack("<ii8s", *lump) for lump in lumps)
Path(__file__).with_name("room.wad").write_bytes(struct.pack("<4sii", b"PWAD", 3, 12 + len(text)) + text + directory)
