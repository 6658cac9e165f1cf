"""The board, walls and pawns that both variants of Got 'Em! share."""
