"""Makes small PDF, Word, Outlook and mail files for tests."""

import struct
import zipfile
from email.message import EmailMessage
from io import BytesIO
from itertools import pairwise

from PIL import Image

SCAN = "q 612 0 0 792 0 0 cm /Picture Do Q\n"
LOGO = "q 120 0 0 60 400 720 cm /Picture Do Q\n"


def at(x, y, text, size=10, font="Plain"):
    return f"BT /{font} {size} Tf {x} {y} Td ({text}) Tj ET\n"


def stream(data, about=""):
    return f"<< {about} /Length {len(data)} >>\nstream\n{data}\nendstream"


def pdf(*pages, catalog="", page="", extra=(), trailer=""):
    """Each page is its drawing commands. The `extra` objects are numbered from 3."""
    font = "<< /Subtype /Type1 /Type /Font /BaseFont /Helvetica /Encoding %s >>"
    first = 4 + len(extra)
    resources = (
        f"/Font << /Plain {font % '/WinAnsiEncoding'} "
        f"/Odd {font % '<< /Differences [1 /fi /g17 /g18] >>'} >> "
        f"/XObject << /Picture {first - 1} 0 R >>"
    )
    kids = " ".join(f"{first + 2 * n} 0 R" for n in range(len(pages)))
    picture = "/Subtype /Image /Width 1 /Height 1 /ColorSpace /DeviceGray /BitsPerComponent 8"
    objects = [
        f"<< /Type /Catalog /Pages 2 0 R {catalog} >>",
        f"<< /Type /Pages /Kids [{kids}] /Count {len(pages)} /MediaBox [0 0 612 792] "
        f"/Resources << {resources} >> >>",
        *extra,
        stream("x", picture),
    ]
    for each in pages:
        contents = len(objects) + 2
        objects += [
            f"<< /Type /Page /Parent 2 0 R /Contents {contents} 0 R {page} >>",
            stream(each),
        ]
    text, table = "%PDF-1.7\n", "0000000000 65535 f \n"
    for number, each in enumerate(objects, 1):
        table += f"{len(text):010} 00000 n \n"
        text += f"{number} 0 obj\n{each}\nendobj\n"
    size = len(objects) + 1
    end = f"trailer\n<< /Root 1 0 R /Size {size} {trailer} >>\nstartxref\n{len(text)}\n%%EOF\n"
    return f"{text}xref\n0 {size}\n{table}{end}".encode("latin-1")


def picture(width=200, height=80):
    Image.new("L", (width, height)).save(file := BytesIO(), "png")
    return file.getvalue()


def zipped(files):
    with zipfile.ZipFile(file := BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return file.getvalue()


def docx(body, **others):
    """`others` are parts such as `header`, by the kind of their link."""
    space = 'xmlns="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'
    links = "".join(f'<Relationship Type="a/{kind}" Target="{kind}1.xml"/>' for kind in others)
    return zipped(
        {
            "word/document.xml": f"<document {space}><body>{body}</body></document>",
            "word/_rels/document.xml.rels": f"<Relationships>{links}</Relationships>",
        }
        | {f"word/{kind}1.xml": f"<part {space}>{xml}</part>" for kind, xml in others.items()}
    )


def mail(body="See the attachment.", *attached, subject="Invoice", **options):
    """Each attachment is its name, media type and bytes."""
    message = EmailMessage()
    message["From"], message["Subject"] = "ann@example.com", subject
    message.set_content(body, **options)
    for name, kind, data in attached:
        message.add_attachment(data, *kind.split("/"), filename=name, cid=f"<{name}>")
    return message.as_bytes()


def mbox(*mails):
    return b"".join(b"From ann@example.com Mon Mar  3 09:00:00 2025\n%s\n" % m for m in mails)


def properties(values, skip=32, **folders):
    """A folder of a msg. `values` are by the numbers of properties."""
    numbers = (struct.pack("<HH4xQ", 3, n, v) for n, v in values.items() if isinstance(v, int))
    streams = {"__properties_version1.0": bytes(skip) + b"".join(numbers)}
    for number, value in values.items():
        if isinstance(value, str):
            streams[f"__substg1.0_{number:04X}001F"] = value.encode("utf-16-le")
        elif not isinstance(value, int):
            kind = "0102" if isinstance(value, bytes) else "000D"
            streams[f"__substg1.0_{number:04X}{kind}"] = value
    for kind, some in folders.items():
        streams |= {f"__{kind}_version1.0_#{n:08X}": properties(v, 8) for n, v in enumerate(some)}
    return streams


def ole(tree):
    """A compound file of version 4, with all its streams in the one for small streams."""
    free, last, small, small_table, entries = 0xFFFFFFFF, 0xFFFFFFFE, bytearray(), [], []

    def chain(start, count):
        return [*range(start + 1, start + count), last][:count]

    def add(name, value):
        entries.append(entry := [name, 2, free, free, last, 0])
        number = len(entries) - 1
        if isinstance(value, dict):
            kids = [add(*each) for each in value.items()]
            entry[1], entry[3] = 1, kids[0]
            for kid, following in pairwise(kids):
                entries[kid][2] = following
        elif value:
            assert len(value) < 4096
            entry[4:] = len(small_table), len(value)
            small_table.extend(chain(len(small_table), -(-len(value) // 64)))
            small.extend(value + bytes(-len(value) % 64))
        return number

    def table(numbers):
        return struct.pack("<1024I", *numbers, *[free] * (1024 - len(numbers)))

    add("Root Entry", tree)
    count, folders = -(-len(small) // 4096), -(-len(entries) // 32)
    entries[0][1], entries[0][4:] = 5, (2, len(small))
    listing = b"".join(
        struct.pack("<64sHBBIII36xIQ", n.encode("utf-16-le"), 2 * len(n) + 2, kind, 1, free, *rest)
        for n, kind, *rest in entries
    )
    numbers = 62, 4, 0xFFFE, 12, 6, folders, 1, 2 + count, 0, 4096, 1, 1, last, 0, 0, *[free] * 108
    header = bytes.fromhex("d0cf11e0a1b11ae1") + struct.pack("<16x5H6x118I", *numbers)
    sectors = table([0xFFFFFFFD, last, *chain(2, count), *chain(2 + count, folders)])
    parts = header, sectors, table(small_table), bytes(small), listing
    return b"".join(each + bytes(-len(each) % 4096) for each in parts)
