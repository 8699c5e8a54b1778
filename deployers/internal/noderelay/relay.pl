# Listens on $ARGV[0], a path or ADDRESS:PORT, and carries every connection over stdin
# and stdout, until stdin ends. It uses only what Debian's perl-base holds.
# A frame is a connection's number, a length and that many bytes; no bytes
# means that the connection is closed.
use strict;
use IO::Select;
use IO::Socket::INET;
use IO::Socket::UNIX;

$SIG{PIPE} = 'IGNORE';
$| = 1;
binmode STDIN;
binmode STDOUT;
umask 077;
my $listener = $ARGV[0] =~ /^[0-9.]+:[0-9]+$/
    ? IO::Socket::INET->new(LocalAddr => $ARGV[0], Listen => 128, ReuseAddr => 1)
    : do { unlink $ARGV[0]; IO::Socket::UNIX->new(Local => $ARGV[0], Listen => 128) };
$listener or die "listen on $ARGV[0]: $!\n";
my $open = IO::Select->new(\*STDIN, $listener);
my ($count, $input, %socket, %number) = (0, '');

sub hang_up {
    my $socket = delete $socket{$_[0]} or return;
    delete $number{$socket};
    $open->remove($socket);
    close $socket;
}

while (1) {
    for my $ready ($open->can_read) {
        if ($ready == $listener) {
            my $socket = $listener->accept or next;
            $socket{++$count} = $socket;
            $number{$socket} = $count;
            $open->add($socket);
        } elsif ($ready == \*STDIN) {
            sysread(STDIN, $input, 65536, length $input) or exit;
            while (length $input >= 8) {
                my ($number, $length) = unpack 'NN', $input;
                last if length $input < 8 + $length;
                my $data = substr substr($input, 0, 8 + $length, ''), 8;
                if ($length == 0) { hang_up($number) }
                elsif ($socket{$number}) { print { $socket{$number} } $data }
            }
        } elsif (my $number = $number{$ready}) {
            my $data = '';
            sysread($ready, $data, 32768) or hang_up($number);
            print pack('NN', $number, length $data), $data or exit;
        }
    }
}
